"""The rules of `scipy.spatial`: distances, searches, hulls and rotations."""
