"""The Streamlit app. Streamlit puts its script's folder on the import path, so that stays small."""
