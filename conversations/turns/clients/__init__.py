"""Turns for a program that calls /v1 with the whole conversation, its files and the results of its own tools."""
