"""Run fits in worker processes, so that a crash or a hang affects one job only."""
