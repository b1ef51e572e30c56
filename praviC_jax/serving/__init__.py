"""Many streams on one compiled step: the pool, sources, events, drawings and export."""
