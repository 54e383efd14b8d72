"""Storage for operators: the audit log, console logins and reports."""
