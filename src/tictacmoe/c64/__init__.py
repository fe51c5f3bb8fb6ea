"""The network on a Commodore 64: the engine, its proof, and the game."""
