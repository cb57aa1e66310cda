"""Operations on neighbor graphs."""
