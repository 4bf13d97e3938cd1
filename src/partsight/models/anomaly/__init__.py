"""Finding what is unlike good pieces, by the distance from each patch to the nearest good one."""
