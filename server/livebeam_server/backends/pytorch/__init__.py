"""The PyTorch back end, for GPUs and half precision. Only this folder imports PyTorch."""
