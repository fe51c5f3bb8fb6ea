"""The integer layers as 6502 assembly, and the means to assemble, place and emulate them."""
