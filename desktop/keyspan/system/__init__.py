"""The operating system: Keyspan's home folder, programs, the browser and files."""
