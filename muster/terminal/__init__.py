"""What the commands say to a person, and ask of one."""
