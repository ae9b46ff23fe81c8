"""What every layer shares. It imports none of them."""
