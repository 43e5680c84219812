"""The centre of `pbslife demo --web`: some weeks of a busy machine, which then goes on in real time."""
