"""The operator for any problem: learned message passing between options and groups."""
