"""How severe is it? A CVSS 3.1 vector from the description, where nobody has given one."""
