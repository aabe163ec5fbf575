from tests.pool import pool, where

__all__ = ["pool", "where"]
