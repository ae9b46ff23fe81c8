"""One file for each kind of constraint. engine/preparation.py gives them to tasks."""
