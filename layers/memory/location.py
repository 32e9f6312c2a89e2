"""Where a project keeps the memories that it shares. It imports nothing, so that looking there costs little."""

SHARED_MEMORIES = ".ridgeline/memories"
