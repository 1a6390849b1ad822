"""What reads Pulumi's engine or AWS."""
