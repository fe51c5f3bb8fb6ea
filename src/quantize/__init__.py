"""Fixed-point arithmetic, quantized tensors and the packet that stores them. Knows no game."""
