"""What the latest measured Claude Code would load from the disk now, to the character.

`loading` answers for the older versions that record nothing, from a stored snapshot.
"""
