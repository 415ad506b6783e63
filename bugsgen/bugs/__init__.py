"""Reads BUGS code and data that people wrote, and turns them into JAGS's."""
