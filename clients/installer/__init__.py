"""Connects agents to Ridgeline by editing their settings. It runs in the caller's process, never in the daemon."""
