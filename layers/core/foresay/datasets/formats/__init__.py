"""Reads datasets of questions, with one module for each file format."""
