"""Turns and exchanges: who answers when, and how a turn ends or is tried again."""
