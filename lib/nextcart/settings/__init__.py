"""What users can set (`schema`), and where the values come from (`layers`)."""
