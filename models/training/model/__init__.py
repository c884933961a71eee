"""The bundled network as a torch module.

Shape comments use b for positions, p for piece tokens, m for moves and d for the width.
"""
