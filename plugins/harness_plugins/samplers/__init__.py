"""Sampler plugins."""
