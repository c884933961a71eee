"""Measuring any UCI engine, Oneply included."""
