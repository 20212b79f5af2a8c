upstream: https://me:sk-secret@bad host/v1
