"""The rules that tell a refusal: wordings in several languages, and the `detector`."""
