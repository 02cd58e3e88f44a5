"""What stands between an assistant and a tool: checks, spaces, rules, approvals and the record."""
