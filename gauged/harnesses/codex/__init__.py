"""Codex CLI. A session is a *thread*, and its transcript a *rollout*."""
