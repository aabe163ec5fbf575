"""The parts of reply text that several tools share."""
