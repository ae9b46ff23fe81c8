"""Regular expressions, JSON schemas and Lark grammars, which llguidance compiles."""
