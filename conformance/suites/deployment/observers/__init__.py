"""Observers look at the process table, the engine, the cluster or the database, never at the API."""
