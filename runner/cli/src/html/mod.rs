pub fn page(_run: &crate::review::Run) -> String {
    String::new()
}
