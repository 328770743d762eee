"""Metaculus's tournaments as a venue."""
