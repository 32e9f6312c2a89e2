"""What `check_agents.py` needs to run the real agents against a scripted model."""
