# Set the CI/CD variable PBSLIFE_SOURCE to where pip finds your copy of pbslife, such as
# git+https://git.example.org/hpc/pbslife.git@TAG
test:
  image: python:3.11
  script:
    - pip install pytest "${PBSLIFE_SOURCE:?set the CI/CD variable PBSLIFE_SOURCE}"
    - pytest
