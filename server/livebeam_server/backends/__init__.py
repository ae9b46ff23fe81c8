"""The few operations that models are written in, once for each way of computing them."""
