super::variables! {}
