"""What must come through a translation unchanged: tags, placeholders, addresses and terms."""
