"""scikit-learn transformers as methods. Importing its modules loads scikit-learn."""
