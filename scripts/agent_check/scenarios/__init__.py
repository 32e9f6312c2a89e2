"""What is tried with the agents. `scenario.py` says how to add to it."""
