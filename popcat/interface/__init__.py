"""All that the backend may use of the library, besides its errors, settings and progress.

The modules are apart by what they import, so that each process loads only what it needs.
"""
