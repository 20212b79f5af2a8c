prompt: {role: Be brief.}
