"""Decoders: ways to turn operator steps into answers. None of them sees a gold answer."""
