"""Stores secrets in the keychain or an encrypted file, safely across crashes."""
