"""What an admin runs: deploy, doctor, demo and replay."""
