"""The back end that runs on the native kernels, and its calibration."""
