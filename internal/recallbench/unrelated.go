package main

// Messages that should recall nothing from anyone's small talk about their life.
var (
	pleasantries = []string{
		"hi", "Hello!", "thanks", "Thank you so much", "continue", "Please go on", "ok", "Good morning", "sounds good", "How are you?",
	}
	offTopic = []string{
		"What is the capital of Mongolia?", "How does photosynthesis work?", "Explain TCP congestion control.",
		"Write a SQL query that joins two tables.", "What is the boiling point of ethanol?", "Solve this quadratic equation for x.",
		"How do I reverse a linked list in Rust?", "Who was the first emperor of Rome?", "Convert 12 inches to centimetres.",
		"Why does my Kubernetes pod keep crashing?", "What causes inflation?", "Translate this invoice into Polish.",
		"How far is Neptune from the sun?", "What is the difference between a virus and a bacterium?", "Fix the grammar in this paragraph.",
		"How do I replace a leaking faucet?", "What is the derivative of the sine function?", "Summarise the plot of Hamlet.",
		"How are mortgage rates calculated?", "Which elements are noble gases?",
	}
)
