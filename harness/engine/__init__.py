"""From a suite to a run folder: the plan, the reads service, purchases and measuring."""
