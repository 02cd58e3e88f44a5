"""Sign-in, refresh, revocation and the keychain."""
