"""`pbslife store erase`: replaces a user with a pseudonym. docs/erasure.md says what it promises."""
