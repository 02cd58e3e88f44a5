"""How the processes find, start and talk to each other."""
