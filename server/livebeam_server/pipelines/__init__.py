"""A pipeline for each task. It makes a call's input into segments, and reads what they find."""
